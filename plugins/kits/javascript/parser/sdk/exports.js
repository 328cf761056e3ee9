// Runs the plugin's `parse` over a batch.

import { reason, start } from "./common.js";
import { FILTER_OUT } from "./penstock.js";

export { about } from "./common.js";

/** @type {ReturnType<typeof start>} */
let plugin;

/** @type {typeof import("penstock:plugin/parser@1.0.0")} */
export const parser = {
  configure(request) {
    plugin = start(request.options);
    return request.inputs.map(() => "text");
  },

  parse(inputs) {
    const count = inputs.rows();
    const columns = inputs.fields().map((_, index) => inputs.readStrings(index, 0, count));
    const [cells, faults, filtered] = [new Array(count), new Array(0), new Array(0)];
    for (let row = 0; row < count; row++) {
      try {
        const value = plugin.parse(columns.map((column) => column[row]));
        if (value === FILTER_OUT) {
          filtered.push(row);
        } else if (value !== undefined && value !== null) {
          cells[row] = String(value);
        }
      } catch (error) {
        faults.push({ row, reason: reason(error) });
      }
    }
    const column = { cells: /** @type {const} */ ({ tag: "strings", val: cells }), absent: new Uint8Array(), faults };
    return { column, filtered: Uint32Array.from(filtered) };
  },
};
