import type { Static } from '@sinclair/typebox';
import { BucketEntry } from '../bucket/bucket.ts';
import { byteSize } from '../bucket/quota.ts';
import {
  constrained,
  described,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  textMap,
} from '../../validation/builders.ts';
import { dnsLabel } from '../../fields.ts';
import { eventTargetName } from '../event-target/event-target.ts';

const LabelRequirement = constrained(
  object('A condition on one label.', {
    key: text('The label.', { maxLength: 317 }),
    operator: oneOf('How to compare.', ['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: optional(list('For In and NotIn.', text('A value.', { maxLength: 63 }), 1000, 1)),
  }),
  {
    field: 'values',
    message: 'set values for In and NotIn, and for no other operator',
    cel: "has(self.values) == (self.operator in ['In', 'NotIn'])",
    holds: ({ operator, values }) => (values !== undefined) === operator.endsWith('In'),
  },
);

const Limits = object('For each namespace. A lower limit refuses what is new, and takes nothing away.', {
  buckets: optional(integer('The most Buckets.')),
  accessKeys: optional(integer('The most AccessKeys.')),
  totalQuota: optional(described('The most that their quotas add up to. Each new Bucket then needs one.', byteSize)),
  maxRetentionDays: optional(integer('The longest retention, as a default or from a key. A year counts as 365 days.')),
  allowCompliance: optional(flag('Whether retention may be Compliance, which root cannot undo. Default false.')),
});
export type Limits = Static<typeof Limits>;

export const ALLOWABLE = ['policy', 'website', 'notifications', 'naming'] as const;

const { quota, encryption, versioning, tags } = BucketEntry.properties;

export const Sharing = object('Which other namespaces may create Buckets and AccessKeys here. Nobody by default.', {
  namespaces: optional(list('Namespaces, by name.', dnsLabel('A namespace.'), 10_000)),
  namespaceSelector: optional(
    object('Namespaces, by label. An empty selector matches all.', {
      matchLabels: optional(textMap('Labels that a namespace must have.')),
      matchExpressions: optional(list('Conditions that must all hold.', LabelRequirement, 64)),
    }),
  ),
  allowAnonymous: optional(
    flag('Whether their Buckets may allow anonymous access, a website included. Default false.'),
  ),
  allow: optional(list('Settings that are otherwise closed to them.', oneOf('A field of a Bucket.', ALLOWABLE), 16)),
  eventTargets: optional(
    list('The event targets that their notifications may name. None by default.', eventTargetName, 256),
  ),
  limits: optional(Limits),
  defaults: optional(
    object('For each of their Buckets that leaves the field out.', { quota, encryption, versioning, tags }),
  ),
});
export type Sharing = Static<typeof Sharing>;
