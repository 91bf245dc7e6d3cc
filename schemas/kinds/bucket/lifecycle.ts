import type { Static } from '@sinclair/typebox';
import {
  constrained,
  described,
  distinct,
  exactlyOne,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  withoutCel,
} from '../../validation/builders.ts';
import { keyReference } from '../../fields.ts';
import { LIMITS } from '../../validation/limits.ts';
import { tierName } from '../tier/tier.ts';

// A Tenant can hold millions of rules in theory, which is past CEL's budget: the rules below run in the hooks.

const date = constrained(
  text('A day, at midnight UTC.', {
    pattern: '^[0-9]{4}-[0-9]{2}-[0-9]{2}(T00:00:00(\\.0+)?(Z|\\+00:00)?)?$',
    hint: 'write a day such as 2030-01-31, or midnight UTC such as 2030-01-31T00:00:00Z',
  }),
  {
    message: 'no such day: write year-month-day',
    holds: (value) => (new Date(value.slice(0, 10)).toJSON() ?? '').startsWith(value.slice(0, 10)),
  },
);
const storageClass = described('The tier to move to.', tierName);
const prefix = optional(text('Only keys that start with this.', { maxLength: 1024 }));
const Tag = object('An object tag.', {
  key: text('Its key.', { minLength: 1, maxLength: 128 }),
  value: text('Its value.', { maxLength: 256 }),
});
const sizes = {
  objectSizeGreaterThan: optional(integer('Only objects larger than this, in bytes.', 0, Number.MAX_SAFE_INTEGER)),
  objectSizeLessThan: optional(integer('Only objects smaller than this, in bytes.', 1, Number.MAX_SAFE_INTEGER)),
};
const newerNoncurrentVersions = optional(integer('Spare this many of the newest old versions.', 1));

const Filter = constrained(
  object('Which objects the rule is for. All conditions must hold.', {
    prefix,
    tag: optional(Tag),
    ...sizes,
    and: optional(
      object('Several conditions, as S3 writes them.', {
        prefix,
        tags: optional(list('Tags that must all be there.', Tag, 10)),
        ...sizes,
      }),
    ),
  }),
  {
    field: 'and',
    message: 'move the other conditions inside and',
    holds: (filter) => filter.and === undefined || Object.keys(filter).length === 1,
  },
);

const Transition = constrained(
  object('A move to a tier.', {
    days: optional(integer('Days after creation; 0 is at once.')),
    date: optional(date),
    storageClass,
  }),
  withoutCel(exactlyOne('days', 'date')),
);

const Expiration = constrained(
  object('When current objects are deleted.', {
    days: optional(integer('Days after creation.', 1)),
    date: optional(date),
    expiredObjectDeleteMarker: optional(flag('Remove delete markers that have no versions left.')),
    expiredObjectAllVersions: optional(flag('With days: delete every version, for good, once the newest is that old.')),
  }),
  {
    message: 'set exactly one of days, date and expiredObjectDeleteMarker: true',
    holds: ({ days, date, expiredObjectDeleteMarker }) =>
      [days !== undefined, date, expiredObjectDeleteMarker].filter(Boolean).length === 1,
  },
  {
    field: 'expiredObjectAllVersions',
    message: 'it goes only with days: set days, or remove it',
    holds: ({ days, expiredObjectAllVersions }) => !expiredObjectAllVersions || days !== undefined,
  },
);

export const LifecycleRule = constrained(
  object("A lifecycle rule: S3's fields, in camelCase.", {
    id: optional(text('A name for the rule. Default rule-<position>.', { minLength: 1, maxLength: 255 })),
    status: optional(oneOf('Default Enabled.', ['Enabled', 'Disabled'])),
    prefix: optional(text('Short for filter.prefix.', { maxLength: 1024 })),
    filter: optional(Filter),
    transitions: optional(list('Moves of current objects.', Transition, 8)),
    expiration: optional(Expiration),
    noncurrentVersionTransitions: optional(
      list(
        'Moves of old versions.',
        object('A move to a tier.', {
          noncurrentDays: integer('Days after being replaced.'),
          newerNoncurrentVersions,
          storageClass,
        }),
        8,
      ),
    ),
    noncurrentVersionExpiration: optional(
      constrained(
        object('When old versions are deleted.', {
          noncurrentDays: optional(integer('Days after being replaced.', 1)),
          newerNoncurrentVersions,
        }),
        { message: 'set noncurrentDays or newerNoncurrentVersions', holds: (value) => Object.keys(value).length > 0 },
      ),
    ),
    delMarkerExpiration: optional(
      object('When every version of a deleted object goes, for good.', {
        days: integer('Days after it was deleted.', 1),
      }),
    ),
    abortIncompleteMultipartUpload: optional(
      object('When unfinished uploads are dropped.', {
        daysAfterInitiation: integer('Days after the upload began.', 1),
      }),
    ),
  }),
  {
    field: 'prefix',
    message: 'the filter has a prefix too: keep one',
    holds: ({ prefix, filter }) => prefix === undefined || (filter?.prefix ?? filter?.and?.prefix) === undefined,
  },
  {
    message: 'the rule does nothing: add an expiration or a transition',
    holds: (rule) =>
      Boolean(
        rule.expiration ??
        rule.noncurrentVersionExpiration ??
        rule.delMarkerExpiration ??
        rule.abortIncompleteMultipartUpload ??
        (rule.transitions?.length || rule.noncurrentVersionTransitions?.length),
      ),
  },
);
export type LifecycleRule = Static<typeof LifecycleRule>;

const rules = constrained(
  list('The rules. An empty list removes all rules.', LifecycleRule, LIMITS.lifecycleRules),
  distinct('id'),
);

export const LifecycleDocument = object('An S3 lifecycle document.', { rules });

export const Lifecycle = constrained(
  object('When objects move to a tier or expire. Set one of the two fields.', {
    rules: optional(rules),
    configMapKeyRef: optional(keyReference('A ConfigMap key that holds an S3 lifecycle document, JSON or XML.')),
  }),
  exactlyOne('rules', 'configMapKeyRef'),
);
export type Lifecycle = Static<typeof Lifecycle>;
