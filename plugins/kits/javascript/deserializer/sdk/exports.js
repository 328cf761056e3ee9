// Runs the plugin's `decode` over a chunk.

import { reason, start } from "./common.js";
import { Deletes } from "./penstock.js";

export { about } from "./common.js";

/** @type {ReturnType<typeof start>} */
let plugin;

/**
 * Spells what JSON.stringify would refuse, or turn into null.
 * @param {string} _name
 * @param {unknown} value
 */
function plain(_name, value) {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
    return String(value);
  }
  return value instanceof Uint8Array ? btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join("")) : value;
}

/** @type {typeof import("penstock:plugin/transcoder@1.0.0")} */
export const transcoder = {
  configure(options) {
    plugin = start(options);
  },

  transcode(chunk) {
    const { offsets, data } = chunk.payloads();
    return Array.from(offsets.subarray(1), (end, index) => {
      try {
        const rows = plugin.decode(data.subarray(offsets[index], end));
        if (rows instanceof Deletes) {
          return { tag: "deletes", val: JSON.stringify(rows.rows, plain) };
        }
        return { tag: "writes", val: JSON.stringify(Array.from(rows), plain) };
      } catch (error) {
        return { tag: "rejected", val: reason(error) };
      }
    });
  },
};
