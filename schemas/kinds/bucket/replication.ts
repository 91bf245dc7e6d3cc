import type { Static } from '@sinclair/typebox';
import {
  constrained,
  distinct,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  textMap,
  type Problem,
} from '../../validation/builders.ts';
import { endpoint, region } from '../../fields.ts';
import { stableJson } from '../../values/json.ts';
import { keyPairReference } from '../../keys/key-pair.ts';

export const ReplicationRule = object('Some objects, and where they are copied to.', {
  id: optional(text('A name for the rule. Default rule-<position>.', { minLength: 1, maxLength: 255 })),
  status: optional(oneOf('Default Enabled.', ['Enabled', 'Disabled'])),
  priority: optional(integer('Among rules for one destination, the highest counts. Default: the first.')),
  destination: object('A bucket that has versioning.', {
    endpoint: endpoint("Its server's URL, as this server reaches it."),
    bucket: text('Its name there.', {
      pattern: '^[a-z0-9][-.a-z0-9]+[a-z0-9]$',
      maxLength: 63,
      hint: 'write a bucket name',
    }),
    region: optional(region('Its region, if its server asks for one.')),
    storageClass: optional(text('The storage class of the copies.', { minLength: 1, maxLength: 64 })),
    credsSecret: optional(
      keyPairReference('A Secret with a key that may replicate into it. With adopt, it may be left out.'),
    ),
  }),
  prefix: optional(text('Only keys that start with this.', { maxLength: 1024 })),
  tags: optional(textMap('Only objects that have all these tags.', 10)),
  existingObjects: optional(flag('Also copy what was there before the rule. Default true.')),
  deletes: optional(flag('Deleting a version deletes its copy, for good. Default false.')),
  deleteMarkers: optional(flag('Deleting an object hides its copy. Default: as deletes.')),
  replicaChanges: optional(flag('Also send changes to objects that are copies themselves. Default true.')),
});
export type ReplicationRule = Static<typeof ReplicationRule>;

export const priorityOf = ({ priority }: ReplicationRule, index: number, rules: ReplicationRule[]): number =>
  priority ?? rules.length - index;

export const idOf = ({ id }: ReplicationRule, index: number): string => id ?? `rule-${index + 1}`;

/** A server keeps one remote target for each endpoint of a bucket. */
function checkDestinations(rules: ReplicationRule[]): Problem[] {
  const hostOf = ({ destination }: ReplicationRule): string => URL.parse(destination.endpoint)?.host ?? '';
  const targetOf = ({ destination: { bucket, region, credsSecret } }: ReplicationRule): string =>
    stableJson({ bucket, region, credsSecret });
  return rules.flatMap((rule, index) => {
    const first = rules.findIndex((other) => hostOf(other) === hostOf(rule) && targetOf(other) !== targetOf(rule));
    const message = `entry ${first} has this endpoint too: give both the same bucket, region and credsSecret`;
    return first >= 0 && first < index ? [{ path: [index, 'destination'], message }] : [];
  });
}

const withDefaults = (rules: ReplicationRule[]): ReplicationRule[] =>
  rules.map((rule, index) => ({ ...rule, id: idOf(rule, index), priority: priorityOf(rule, index, rules) }));

export const Replication = constrained(
  list('Exactly its replication rules. Needs versioning. An empty list removes all.', ReplicationRule, 100),
  (rules) => distinct<ReplicationRule>('id')(withDefaults(rules)),
  (rules) => distinct<ReplicationRule>('priority')(withDefaults(rules)),
  checkDestinations,
);
