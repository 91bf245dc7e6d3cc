/** A part of a name ends at a comma that has no backslash before it. */
const PART = /(?:\\.|[^,\\])+/gs;

function unescaped(value: string): string {
  const bytes = (hex: string): string => Buffer.from(hex.replaceAll('\\', ''), 'hex').toString();
  return value.replace(/((?:\\[0-9a-f]{2})+)|\\(.)/gis, (_all, hex?: string, plain: string = '') =>
    hex ? bytes(hex) : plain,
  );
}

/** One spelling for all the ways to write an LDAP name, which differ in case, in spaces and in escapes. */
export function normalName(dn: string): string {
  const normal = (part: string): string => unescaped(part.trim().replace(/\s*=\s*/, '=')).replace(/[\\,]/g, '\\$&');
  return (dn.match(PART) ?? []).map(normal).join(',').toLowerCase();
}

export function isSameEntry(one: { type: string; dn: string }, other: { type: string; dn: string }): boolean {
  return one.type === other.type && normalName(one.dn) === normalName(other.dn);
}
