package penstock

import (
	export "penstock/bindings/export_penstock_plugin_transcoder"
	"penstock/kit"
)

type (
	Decode  = export.Decode
	Deletes = export.Deletes
)

// Deserializer registers the plugin. Start checks the options.
func Deserializer(about About, start func(Options) (Decode, error)) {
	kit.Registered, export.Start = about, start
}
