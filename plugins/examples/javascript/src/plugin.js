// Checks and normalises an ISIN, or makes one from a national number and a country.

import { FILTER_OUT } from "../sdk/penstock.js";

/** @import { Cells, Options } from "../sdk/penstock.js" */

/**
 * Luhn's digit, over the text with each letter as a number from 10.
 * @param {string} text
 */
function checkDigit(text) {
  const digits = [...[...text].map((character) => parseInt(character, 36)).join("")].reverse().map(Number);
  const weighted = digits.map((digit, place) => (place % 2 ? digit : 2 * digit - (digit > 4 ? 9 : 0)));
  return String((10 - (weighted.reduce((sum, digit) => sum + digit) % 10)) % 10);
}

export default class Plugin {
  static version = "1.0.0";
  static description = "Gives a checked ISIN, from an ISIN or from a national number and a country";
  static options = { countries: "An array of the countries whose rows are kept. All by default." };

  /** @param {Options} options */
  constructor(options) {
    /** @type {string[] | undefined} */
    this.countries = options.countries === undefined ? undefined : JSON.parse(options.countries);
  }

  /** @param {Cells} inputs */
  parse([code, country]) {
    let isin = code?.replace(/[\s-]/g, "").toUpperCase();
    if (!isin) {
      return undefined;
    }
    if (country && isin.length <= 9) {
      isin = country.toUpperCase() + isin.padStart(9, "0");
      isin += checkDigit(isin);
    }
    if (!/^[A-Z]{2}[A-Z0-9]{9}\d$/.test(isin)) {
      throw new Error(`"${code}" is not two letters, nine characters and a digit`);
    }
    if (checkDigit(isin.slice(0, 11)) !== isin[11]) {
      throw new Error(`"${code}" has the wrong check digit`);
    }
    return this.countries?.includes(isin.slice(0, 2)) === false ? FILTER_OUT : isin;
  }
}
