// Times, always in the viewer's zone.

/** @type {Intl.DateTimeFormatOptions} */
const PARTS = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
const THIS_YEAR = new Intl.DateTimeFormat(undefined, PARTS);
const OTHER_YEAR = new Intl.DateTimeFormat(undefined, { ...PARTS, year: "numeric" });

export const DAY = 864e5;
export const zone = THIS_YEAR.resolvedOptions().timeZone;

/** @param {string | number | null | undefined} time */
export function when(time) {
  if (!time) return "never";
  const moment = new Date(time);
  if (Number.isNaN(moment.getTime())) return String(time); // the original tool's database may hold a time in words
  return (moment.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR).format(moment);
}

/** The viewer's date, as a date field holds it. @param {Date} moment */
export const localDay = (moment) =>
  new Date(moment.getTime() - moment.getTimezoneOffset() * 6e4).toISOString().slice(0, 10);

/** The first instant of a field's day or minute. @param {string | undefined} text */
export const startOf = (text) => text && new Date(text.includes("T") ? text : `${text}T00:00`).toISOString();

/** Its last instant, so that "as of 10:32" includes a change that is shown at 10:32. @param {string | undefined} text */
export const endOf = (text) =>
  text && new Date(Date.parse(text.includes("T") ? text : `${text}T23:59`) + 59_999).toISOString();
