import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';

/** A stored format. There is one such bucket for the whole server, since what was removed may come back in any cluster. */
export const RECORDS_BUCKET = `${RESERVED_NAME_PREFIX}records`;

/** A stored format: what the policies that hold the keys of seals are named after. */
export const SEAL_NAME = `${RESERVED_NAME_PREFIX}seal`;

// A stored format. Hosted services share one set of names among all accounts, and some take no dots. So there our own
// bucket `tnt.h.prod` is `tnt--h-prod-<12 hex digits>`.
const UNIQUE = /^tnt--(h|marks|records|trial)(?:-(.+))?-[0-9a-f]{12}$/;

export const uniqueNameOf = (reserved: string, hex: string): string =>
  `tnt--${reserved.slice(RESERVED_NAME_PREFIX.length).replace('.', '-')}-${hex.slice(0, 12)}`;

/** The reverse of `uniqueNameOf`. Any other name stays as it is. */
export function reservedNameOf(name: string): string {
  const [, kind, rest] = UNIQUE.exec(name) ?? [];
  return kind ? `${RESERVED_NAME_PREFIX}${kind}${rest ? `.${rest}` : ''}` : name;
}
