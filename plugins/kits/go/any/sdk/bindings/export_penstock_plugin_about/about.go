// Package export_penstock_plugin_about exports what the plugin says of itself.
package export_penstock_plugin_about

import (
	"maps"
	"slices"

	wit "penstock/bindings/penstock_plugin_about"
	"penstock/kit"
)

func Describe() wit.Info {
	info := wit.Info{Version: kit.Registered.Version, Description: kit.Registered.Description}
	for _, name := range slices.Sorted(maps.Keys(kit.Registered.Options)) {
		info.Options = append(info.Options, wit.OptionInfo{Name: name, Description: kit.Registered.Options[name]})
	}
	return info
}
