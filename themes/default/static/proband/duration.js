// Writes a whole number of seconds as a clock shows it: 0:07, 12:30 or 1:02:03.

export function asClock(seconds) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const hours = seconds >= 3600 ? `${Math.floor(seconds / 3600)}:${two((seconds % 3600) / 60)}` : null;
  return `${hours ?? Math.floor(seconds / 60)}:${two(seconds % 60)}`;
}
