// What Users and Groups share for entries of an LDAP directory.
import type { Static, TOptional, TString } from '@sinclair/typebox';
import { itemStatusFields } from '../status.ts';
import { list, object, optional, text, type Rule } from '../validation/builders.ts';

export const ldapName = (what: string, example: string): TOptional<TString> =>
  optional(
    text(`On MinIO with LDAP: the distinguished name of the ${what} that gets the policies.`, {
      pattern: '^[-a-zA-Z0-9.]+ *=[^\\x00-\\x1f]+,[^\\x00-\\x1f]+$',
      maxLength: 512,
      hint: `write the whole name, such as ${example}`,
    }),
  );

/** `directoryFields`: those that only the directory decides for its entries. */
export function ldapRules<Entry extends { ldap?: string; policies?: string[] }>(
  ...directoryFields: (keyof Entry & string)[]
): Rule<Entry>[] {
  return [
    {
      field: 'ldap',
      message: 'an entry of the directory gets only policies: add them',
      holds: ({ ldap, policies }) => !ldap || policies !== undefined,
    },
    ...directoryFields.map((field) => ({
      field,
      message: 'the directory decides that for an entry with ldap: remove it',
      holds: (entry: Entry) => !entry.ldap || entry[field] === undefined,
    })),
  ];
}

export const LdapStatus = object('What the worker saw and did.', {
  ...itemStatusFields,
  ldapEntries: optional(
    list('The entries that were given policies: two while one replaces the other.', text('A name in LDAP.'), 100),
  ),
});
export type LdapStatus = Static<typeof LdapStatus>;
