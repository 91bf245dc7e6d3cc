import { isDeepStrictEqual as equal } from 'node:util';
import { demand } from '../../../../backends/contract/capabilities.ts';
import type { VersioningExclusions } from '../../../../schemas/kinds/bucket/bucket.ts';
import type { BucketSetting } from './setting.ts';
import { distinctSorted } from '../../../../schemas/values/lists.ts';

interface Declared {
  enabled: boolean;
  exclusions: VersioningExclusions | undefined;
}

const EXCLUSIONS = 'versioning.exclusions';

/** Undefined if nothing is excluded. */
function canonical({ prefixes = [], folders }: VersioningExclusions = {}): VersioningExclusions | undefined {
  if (prefixes.length === 0 && !folders) return undefined;
  return { ...(prefixes.length > 0 && { prefixes: distinctSorted(prefixes) }), ...(folders && { folders }) };
}

/** The value is what is excluded from versioning, and is undefined while versioning is off. */
export const versioning: BucketSetting<VersioningExclusions, Declared> = {
  name: 'versioning',
  fields: ['versioning', 'versioningExclusions'],
  forTeams: 'open',
  fromSpec: ({ versioning: enabled, versioningExclusions: exclusions }) =>
    enabled === undefined ? undefined : { enabled, exclusions },
  // Off is said outright, so that a plan notices when someone turns it on by hand.
  toSpec: (value) => ({ versioning: value !== undefined, versioningExclusions: canonical(value) }),
  check({ enabled, exclusions }, capabilities) {
    if (canonical(exclusions)) demand(capabilities, 'versioning exclusions', ['spec', 'versioningExclusions']);
    if (enabled) demand(capabilities, 'versioning', ['spec', 'versioning']);
  },
  show: (value) => (canonical(value) ? { except: canonical(value) } : value !== undefined),
  entriesFor: () => [EXCLUSIONS],

  desiredValue({ declared, actual, managed, status, objectLock }) {
    // Suspending erases the exclusions on the server, so those that are not ours are remembered.
    const areOurs = declared?.exclusions !== undefined || managed.includes(EXCLUSIONS);
    const facts = { keptExclusions: areOurs ? undefined : canonical(actual ?? status.keptExclusions) };
    if (!declared?.enabled) return { value: objectLock ? actual : undefined, manages: [], facts };
    const value = canonical(declared.exclusions) ?? facts.keptExclusions ?? {};
    return { value, manages: ['versioning', ...(declared.exclusions ? [EXCLUSIONS] : [])], facts };
  },

  risk(before, after) {
    if (!after) return 'overwritten and deleted objects are no longer kept';
    if (!before) return undefined;
    const prefixes = [...(before.prefixes ?? []), ...(after.prefixes ?? [])];
    const excludesMore = !equal(canonical(before), canonical({ prefixes, folders: before.folders ?? after.folders }));
    return excludesMore ? 'excluded objects are no longer kept when they are overwritten or deleted' : undefined;
  },
};
