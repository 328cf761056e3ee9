package penstock

import (
	export "penstock/bindings/export_penstock_plugin_sink"
	"penstock/kit"
)

type (
	Column = export.Column
	Encode = export.Encode
)

// Sink registers the plugin, whose files end in the extension. Start checks the options.
func Sink(about About, extension string, start func(Options) (Encode, error)) {
	kit.Registered, export.Extension, export.Start = about, extension, start
}
