import type { Static } from '@sinclair/typebox';
import { constrained, immutable, object, text } from '../../validation/builders.ts';
import { itemFields, localStoreRef, notReserved, PolicySource } from '../../fields.ts';
import type { Resource } from '../../resource.ts';
import type { ItemStatus } from '../../status.ts';

// Servers keep a policy in a file of its name, and join names with commas.
export const policyName = text("The policy's name on the server.", {
  pattern: '^[^\\s,/\\\\.\\x00-\\x1f][^\\s,/\\\\\\x00-\\x1f]*$',
  maxLength: 128,
  hint: 'use no space, comma, slash or backslash, and no dot at the start',
});

const policyFields = { name: constrained(policyName, notReserved), document: PolicySource, ...itemFields };

export const PolicyEntry = object('A named policy that users can be given.', policyFields);
export type PolicyEntry = Static<typeof PolicyEntry>;

export const PolicySpec = constrained(
  object('A named policy that users can be given.', { ...policyFields, storeRef: localStoreRef }),
  immutable('name'),
);
export type PolicySpec = Static<typeof PolicySpec>;

export type Policy = Resource<PolicySpec, ItemStatus, 'Policy'>;
