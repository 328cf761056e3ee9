// Package penstock is what a plugin imports. Register the plugin in an init function.
package penstock

import (
	log "penstock/bindings/penstock_plugin_log"
	_ "penstock/bindings/wit_exports" // Links the exports.
	"penstock/kit"
)

type (
	About   = kit.About
	Options = kit.Options
	Cell    = kit.Cell
)

// Log writes to Penstock's log.
func Log(message string) { log.Write(log.LevelInfo, message) }
