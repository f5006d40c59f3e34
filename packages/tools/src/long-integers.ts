/** From here on JSON writes a number with an exponent, as it does a measurement such as 6.022e23. */
const FIRST_WITH_EXPONENT = 1e21;
const MAX_MEASURED_DIGITS = 12;

/**
 * Says where a value has an integer that parsing JSON may have rounded. An agent parses arguments before we get them,
 * so the digits cannot be kept on every path, and a rounded id names another record.
 */
export function roundedNumberIn(value: unknown, path: readonly string[] = []): string | undefined {
  if (typeof value === "number" && mayBeRounded(value)) {
    const where = path.length > 0 ? `${path.join(".")}: ` : "";
    return (
      `${where}a number over ${Number.MAX_SAFE_INTEGER} loses its last digits, and ${value} may not be what was meant. ` +
      "Write the original digits as a string. If a string is not accepted, this value cannot be passed."
    );
  }
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, field] of Object.entries(value)) {
    const problem = roundedNumberIn(field, [...path, key]);
    if (problem) return problem;
  }
  return undefined;
}

function mayBeRounded(number: number): boolean {
  const size = Math.abs(number);
  if (size <= Number.MAX_SAFE_INTEGER) return false;
  return size < FIRST_WITH_EXPONENT || size === Infinity || Number(size.toPrecision(MAX_MEASURED_DIGITS)) !== size;
}
