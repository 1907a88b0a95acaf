// What every panel needs: finding elements, and writing numbers for people.

export const $ = (selector, within = document) => within.querySelector(selector);

export const fromTemplate = (selector) => $(selector).content.firstElementChild.cloneNode(true);

// An unchanged text is left alone, so that it can be selected and a screen reader doesn't repeat it.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const count = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export const perSecond = (rate) => count(Math.round(rate));

export const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export function duration(nanoseconds) {
  const ms = nanoseconds / 1e6;
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
