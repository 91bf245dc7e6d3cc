import type { Static } from '@sinclair/typebox';
import { constrained, immutable, list, object, optional, text, type Rule } from './builders.ts';
import { disabled, DNS_NAME, itemFields, localStoreRef, notReserved } from './fields.ts';
import { keyPairReference } from './key-pair.ts';
import { policyName } from './policy.ts';
import type { Resource } from './resource.ts';
import { itemStatusFields } from './status.ts';

const userFields = {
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
  policies: optional(list('Exactly the policies that it has: declared, or already on the server.', policyName, 64)),
  disabled,
  ...itemFields,
};

const entry = object('A user and its policies.', userFields);
export type UserEntry = Static<typeof entry>;

const namesASecret: Rule<UserEntry> = {
  field: 'name',
  message: 'no Secret can have this name: set credsSecret.name',
  holds: ({ name, credsSecret }) => credsSecret !== undefined || DNS_NAME.test(name),
};

export const UserEntry = constrained(entry, namesASecret);

export const UserSpec = constrained(
  object('A user and its policies.', { ...userFields, storeRef: localStoreRef }),
  namesASecret,
  immutable('name'),
);
export type UserSpec = Static<typeof UserSpec>;

export const UserStatus = object('What the worker saw and did.', {
  ...itemStatusFields,
  accessKeyIds: optional(
    list('The access keys that are ours: two while one replaces the other.', text('An access key id.'), 100),
  ),
  revokedAccessKeyIds: optional(
    list(
      'Replaced keys that no longer work, whose users stay for their service accounts.',
      text('An access key id.'),
      100,
    ),
  ),
});
export type UserStatus = Static<typeof UserStatus>;

export type User = Resource<UserSpec, UserStatus>;

export function secretNameOf(user: UserEntry): string {
  return user.credsSecret?.name ?? user.name;
}
