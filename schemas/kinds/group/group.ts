import type { Static } from '@sinclair/typebox';
import { constrained, flag, list, object, optional, text } from '../../validation/builders.ts';
import { itemFields, notReserved } from '../../fields.ts';
import { policyName } from '../policy/policy.ts';
import { ldapName, ldapRules, LdapStatus } from '../ldap.ts';
import { entriesOf, localSpecOf, type Descriptor } from '../descriptor.ts';

const member = text("A declared user's name, or an access key.", {
  pattern: '^\\S+$',
  maxLength: 128,
  hint: 'use no spaces',
});

const entry = object('A group of users, and the policies that they have through it.', {
  name: constrained(
    text("The group's name on the server. With ldap, any name.", {
      pattern: '^[^\\s,=/\\\\.\\x00-\\x1f][^\\s,=/\\\\\\x00-\\x1f]*$',
      maxLength: 128,
      hint: 'use no space, comma, "=", slash or backslash, and no dot at the start',
    }),
    notReserved,
  ),
  ldap: ldapName('group', 'cn=analysts,ou=groups,dc=example,dc=com'),
  policies: optional(list('Exactly the policies that it has: declared, or already on the server.', policyName, 64)),
  members: optional(list('Exactly its members.', constrained(member, notReserved), 1000)),
  disabled: optional(
    flag('Whether its members are cut off from all their rights. Left out, one that was disabled by hand stays so.'),
  ),
  ...itemFields,
});

const GroupEntry = constrained(entry, ...ldapRules<Static<typeof entry>>('members', 'disabled'));

export const GroupSpec = localSpecOf(GroupEntry);
export type GroupSpec = Static<typeof GroupSpec>;

export const group = {
  plural: 'groups',
  bulkRead: 'identities',
  spec: GroupSpec,
  status: LdapStatus,
  columns: { Group: '.spec.name' },
  list: 'groups' as const,
  removalCloses: ({ deletionPolicy }) => deletionPolicy !== 'Orphan',
  entries: entriesOf('Groups of users.', GroupEntry),
  recorded: ({ ldap, policies, members, disabled }) => ({ ldap, policies, members, disabled }),
  inputs: () => [],
  refersTo: {
    Policy: { names: ({ policies = [] }) => policies },
    User: { names: ({ members = [] }) => members, follows: true },
  },
} satisfies Descriptor<GroupSpec>;
