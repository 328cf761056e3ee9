/** @import { Options, Row } from "../sdk/penstock.js" */

export default class Plugin {
  static version = "0.1.0";
  static description = "Reads messages such as `id=1 desk=rates`";
  static options = { separator: "The text between pairs. A space by default." };

  /** @param {Options} options */
  constructor(options) {
    this.separator = options.separator ?? " ";
    this.decoder = new TextDecoder("utf-8", { fatal: true });
  }

  /**
   * Gives any number of rows. An exception rejects the message.
   * @param {Uint8Array} message
   * @returns {Iterable<Row>}
   */
  decode(message) {
    /** @type {Row} */
    const row = {};
    for (const pair of this.decoder.decode(message).split(this.separator)) {
      const sign = pair.indexOf("=");
      if (sign < 0) {
        throw new Error("a pair has no `=`");
      }
      row[pair.slice(0, sign)] = pair.slice(sign + 1);
    }
    return [row];
  }
}
