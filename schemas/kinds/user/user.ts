import type { Static } from '@sinclair/typebox';
import { constrained, list, object, optional, text, type Rule, flag } from '../../validation/builders.ts';
import { disabled, DNS_NAME, itemFields, notReserved } from '../../fields.ts';
import { keyPairReference } from '../../keys/key-pair.ts';
import { policyName } from '../policy/policy.ts';
import type { Resource } from '../../resource.ts';
import { ldapName, ldapRules, LdapStatus } from '../ldap.ts';
import { existingAccessKey } from '../../keys/keys.ts';
import { named } from '../../inputs.ts';
import { entriesOf, localSpecOf, type Descriptor } from '../descriptor.ts';

const entry = object('A user and its policies.', {
  name: constrained(
    text('A name for the user. The server knows it by its access key.', {
      pattern: '^\\S+$',
      maxLength: 128,
      hint: 'use no spaces',
    }),
    notReserved,
  ),
  credsSecret: optional(
    keyPairReference('A Secret with accesskey and secretkey. Default: the one named after the user.'),
  ),
  accessKey: optional(existingAccessKey('In place of credsSecret: a user that exists, whose secret is left as it is.')),
  ldap: ldapName('person', 'uid=app,ou=people,dc=example,dc=com'),
  policies: optional(list('Exactly the policies that it has: declared, or already on the server.', policyName, 64)),
  disabled,
  ...itemFields,
});
export type UserEntry = Static<typeof entry>;

const rules: Rule<UserEntry>[] = [
  {
    field: 'name',
    message: 'no Secret can have this name: set credsSecret.name',
    holds: ({ name, credsSecret, accessKey, ldap }) =>
      (credsSecret ?? accessKey ?? ldap) !== undefined || DNS_NAME.test(name),
  },
  {
    field: 'accessKey',
    message: 'the Secret has the access key: remove accessKey, or credsSecret',
    cel: '!has(self.accessKey) || !has(self.credsSecret)',
    holds: ({ credsSecret, accessKey }) => !credsSecret || !accessKey,
  },
  ...ldapRules<UserEntry>('credsSecret', 'accessKey', 'disabled'),
];

export const UserEntry = constrained(entry, ...rules);

export const UserSpec = localSpecOf(UserEntry);
export type UserSpec = Static<typeof UserSpec>;

export const UserStatus = object('What the worker saw and did.', {
  ...LdapStatus.properties,
  accessKeyIds: optional(
    list('The access keys that are ours: two while one replaces the other.', text('An access key id.'), 100),
  ),
  isNamed: optional(flag('The first of them was named by accessKey, so its secret is not known.')),
  revokedAccessKeyIds: optional(
    list(
      'Replaced keys that no longer work, whose users stay for their service accounts.',
      text('An access key id.'),
      100,
    ),
  ),
});
export type UserStatus = Static<typeof UserStatus>;

export type User = Resource<UserSpec, UserStatus, 'User'>;

export function secretNameOf(user: UserEntry): string {
  return user.credsSecret?.name ?? user.name;
}

export const user = {
  plural: 'users',
  bulkRead: 'identities',
  spec: UserSpec,
  status: UserStatus,
  columns: { 'Access key': '.status.accessKeyIds[0]' },
  list: 'users' as const,
  removalCloses: ({ deletionPolicy }) => deletionPolicy !== 'Orphan',
  entries: entriesOf('Users.', UserEntry),
  isNamedBySecret: true,
  recorded: ({ accessKey, credsSecret, ldap, policies, disabled }) => ({
    accessKey,
    credsSecret,
    ldap,
    policies,
    disabled,
  }),
  inputs: (spec) => ((spec.accessKey ?? spec.ldap) ? [] : named('Secret', secretNameOf(spec))),
  refersTo: { Policy: { names: ({ policies = [] }) => policies } },
} satisfies Descriptor<UserSpec>;
