import type { Static } from '@sinclair/typebox';
import { constrained, object, text } from '../../validation/builders.ts';
import { itemFields, notReserved, PolicySource } from '../../fields.ts';
import type { Resource } from '../../resource.ts';
import { ItemStatus } from '../../status.ts';
import { named } from '../../inputs.ts';
import { entriesOf, localSpecOf, type Descriptor } from '../descriptor.ts';

// Servers keep a policy in a file of its name, and join names with commas.
export const policyName = text("The policy's name on the server.", {
  pattern: '^[^\\s,/\\\\.\\x00-\\x1f][^\\s,/\\\\\\x00-\\x1f]*$',
  maxLength: 128,
  hint: 'use no space, comma, slash or backslash, and no dot at the start',
});

const policyFields = { name: constrained(policyName, notReserved), document: PolicySource, ...itemFields };

export const PolicyEntry = object('A named policy that users can be given.', policyFields);
export type PolicyEntry = Static<typeof PolicyEntry>;

export const PolicySpec = localSpecOf(PolicyEntry);
export type PolicySpec = Static<typeof PolicySpec>;

export type Policy = Resource<PolicySpec, ItemStatus, 'Policy'>;

export const policy = {
  plural: 'policies',
  bulkRead: 'identities',
  spec: PolicySpec,
  status: ItemStatus,
  columns: { Policy: '.spec.name' },
  list: 'policies' as const,
  entries: entriesOf('Named policies.', PolicyEntry),
  recorded: () => ({ document: {} }),
  inputs: ({ document }) => named('ConfigMap', document.configMapKeyRef?.name),
} satisfies Descriptor<PolicySpec>;
