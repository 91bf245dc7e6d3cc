import { demand } from '../../../../backends/contract/capabilities.ts';
import type { BucketSetting } from './setting.ts';

const entryOf = (key: string): string => `tags.${key}`;

/** Managed key by key. */
export const tags: BucketSetting<Record<string, string>> = {
  name: 'tags',
  fields: ['tags'],
  forTeams: 'open',
  fromSpec: (spec) => spec.tags,
  toSpec: (value) => ({ tags: value }),
  check(declared, capabilities) {
    if (Object.keys(declared).length > 0) demand(capabilities, 'bucket tags', ['spec', 'tags']);
  },
  entriesFor: (value = {}) => Object.keys(value).map(entryOf),
  desiredValue({ declared = {}, actual = {}, managed }) {
    const others = Object.entries(actual).filter(([key]) => !managed.includes(entryOf(key)));
    const all = { ...Object.fromEntries(others), ...declared };
    return { value: Object.keys(all).length > 0 ? all : undefined, manages: Object.keys(declared).map(entryOf) };
  },
};
