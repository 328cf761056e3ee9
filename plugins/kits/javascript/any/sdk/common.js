// What the exports of every kind share.

import Plugin from "../src/plugin.js";

/** @import { Error as Fault, Setting } from "penstock:plugin/types@1.0.0" */

export const about = {
  describe: () => ({
    version: Plugin.version,
    description: Plugin.description,
    options: Object.entries(Plugin.options).map(([name, description]) => ({ name, description })),
  }),
};

/**
 * What an export throws to return an error.
 * @param {string} message
 * @returns {Fault}
 */
export const halt = (message) => ({ kind: "halt", message, code: "" });

/**
 * A plain Error is taken to be worded for the user, and any other to be a surprise.
 * @param {unknown} error
 */
export const reason = (error) => (error instanceof Error && error.name === "Error" ? error.message : String(error));

/** @param {Setting[]} settings */
export function start(settings) {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    const texts = settings.map(({ name, value }) => [name, value.tag === "file" ? decoder.decode(value.val) : value.val]);
    return new Plugin(Object.fromEntries(texts));
  } catch (error) {
    throw halt(reason(error));
  }
}
