module example.com/ndjson

go 1.25

require penstock v0.0.0

replace penstock => ./sdk
