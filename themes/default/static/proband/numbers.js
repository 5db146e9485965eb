// Reads typed numbers as the server does in core/numbers.py, for running totals and sliders.
// Both are tested with the table in tests/study/fields/typed_numbers.json.

const MOST_DIGITS = 18;
const SHAPE = /^([-+]?) ?([0-9., ]*[0-9][.,]?)$/;
// The last group has three digits. Those before it have two in India.
const GROUPED = /^[1-9][0-9]{0,2}((_[0-9]{3})*|(_[0-9]{2})*)_[0-9]{3}$/;
const KEYS = { "。": ".", "،": ",", "、": " ", "٪": "%" };

// An amount is a BigInt that counts the smallest decimal place, so that sums are exact.
const ONE = BigInt("1".padEnd(MOST_DIGITS + 1, "0"));
export const ZERO = BigInt(0);
const size = (amount) => (amount < ZERO ? -amount : amount);

function asOnALatinKeyboard(text) {
  return text
    .replace(/\p{Cf}/gu, "")
    .replace(/\P{No}/gu, (character) => character.normalize("NFKC"))
    .replace(/[ー‐‒–—―−]/g, "-")
    .replace(/[。،、٪]/g, (key) => KEYS[key])
    .trim();
}

function bareNumber(typed, units) {
  const known = units.map(asOnALatinKeyboard).filter(Boolean).sort((a, b) => b.length - a.length);
  let [, sign, text] = asOnALatinKeyboard(typed).match(/^([-+]?)(.*)$/s);
  // The point in "kr.5" may belong to the unit or to the number.
  const before = known.find((unit) => text.startsWith(unit) && !(/\p{L}$/u.test(unit) && text[unit.length] === "."));
  text = text.slice(before?.length ?? 0);
  const after = known.find((unit) => text.endsWith(unit));
  return sign + text.slice(0, text.length - (after?.length ?? 0)).trim();
}

// Unicode lists each script's digits in a row, from 0 to 9.
function latinDigit(digit) {
  let before = 0;
  while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - before - 1))) before++;
  return before % 10;
}

// Returns the amounts that a text could mean, keyed by the decimal mark that gives each.
function possibleReadings(text) {
  const plain = text.replace(/\p{Nd}/gu, latinDigit).replace(/٫/g, ".").replace(/[٬'’]/g, " ").trim();
  const [, sign, body] = plain.match(SHAPE) ?? [];
  const found = {};
  if (!body || body.replace(/\D/g, "").length > MOST_DIGITS) return found;
  for (const [mark, other] of [".,", ",."]) {
    const [first, fraction = "", ...more] = body.split(mark);
    const whole = first.replace(/\D/g, "_");
    if (more.length || /\D/.test(fraction) || (first.includes(other) && first.includes(" "))) continue;
    if (whole.includes("_") && !GROUPED.test(whole)) continue;
    const amount = BigInt(whole.replace(/_/g, "") + fraction.padEnd(MOST_DIGITS, "0"));
    found[mark] = sign === "-" ? -amount : amount;
  }
  return found;
}

// Returns the amount that the server will read, or null if it will ask again.
// `coarse` says that the field takes no three decimals. If that is not known, the page's `mark` decides.
export function read(typed, { mark, units, coarse }) {
  const found = possibleReadings(bareNumber(typed, units));
  const [small = null, large = small] = Object.values(found).sort((a, b) => Number(size(a) - size(b)));
  if (small === large) return small;
  const native = found[mark] ?? small;
  const looksLarge = coarse || small % ONE === ZERO;
  return coarse === undefined || (native === large) === looksLarge ? native : null;
}

export function written(amount, mark = ".") {
  const fraction = String(size(amount) % ONE).padStart(MOST_DIGITS, "0").replace(/0+$/, "");
  return `${amount < ZERO ? "-" : ""}${size(amount) / ONE}${fraction && mark}${fraction}`;
}
