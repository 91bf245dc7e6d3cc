import { demand } from '../../../../backends/contract/capabilities.ts';
import { permanent } from '../../../../failures/failure.ts';
import { distinctSorted, unlessEmpty } from '../../../../schemas/values/lists.ts';
import type { BucketSetting } from './setting.ts';

/** Closed to other namespaces, which could take any name with it. */
export const aliases: BucketSetting<string[]> = {
  name: 'aliases',
  fields: ['aliases'],
  forTeams: 'closed',
  fromSpec: (spec) => spec.aliases && distinctSorted(spec.aliases),
  toSpec: (names) => ({ aliases: names }),
  check(names, capabilities) {
    if (names.length > 0) demand(capabilities, 'aliases', ['spec', 'aliases']);
  },
  desiredValue: ({ declared = [], actual = [], bucket, waits }) => ({
    value: unlessEmpty(declared.filter((name) => name !== bucket && (!waits.has(name) || actual.includes(name)))),
  }),
  waitsFor(names, context, bucket) {
    const taken = names.filter(
      (name) => name !== bucket && context.neighbours.find('Bucket', { name })?.names.includes(name),
    );
    const conflict = (name: string): string => `the alias ${name} is the name of another Bucket: choose another`;
    return Promise.resolve(new Map(taken.map((name) => [name, permanent('NameConflict', conflict(name))])));
  },
  risk(before = [], after = []) {
    const lost = before.filter((name) => !after.includes(name));
    return lost.length > 0 ? `clients can no longer reach the bucket as ${lost.join(', ')}` : undefined;
  },
};
