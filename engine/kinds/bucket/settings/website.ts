import { demand } from '../../../../backends/capabilities.ts';
import type { Website } from '../../../../schemas/browser-access.ts';
import type { Sharing } from '../../../../schemas/sharing.ts';
import type { Grant } from '../../../reconciler.ts';
import type { BucketSetting } from './setting.ts';

function mayServe(grant: Grant, sharing: Sharing | undefined): boolean {
  if (grant === 'shared') return sharing?.allow?.includes('website') ?? false;
  return grant !== 'none';
}

/** Anyone can read every object of a website, so it is guarded as anonymous access is. */
export const website: BucketSetting<Website> = {
  name: 'website',
  fields: ['website'],
  openTo: (grant) => (grant === 'shared with anonymous' ? ['website'] : []),
  fromSpec: (spec) => spec.website && { indexDocument: 'index.html', ...spec.website },
  toSpec: (site) => ({ website: site }),
  check: (_site, capabilities) => demand(capabilities, 'websites', ['spec', 'website']),
  isWatched: (grant, isReclaimed) => grant !== 'own' || isReclaimed,
  wish({ declared, actual, managed, grant, isReclaimed }) {
    // What an earlier Bucket of this name opened, this one has not asked for.
    const isUndone = managed.length > 0 || (isReclaimed && grant !== 'own');
    return { value: declared ?? (isUndone ? undefined : actual) };
  },
  fallback: ({ declared, actual, managed }) => (!declared && managed.length > 0 ? undefined : actual),
  within: (site, grant, sharing) => (mayServe(grant, sharing) ? site : undefined),
  protects: (_before, after) => after === undefined,
  risk: (before, after) =>
    after && !before ? 'the bucket becomes a website: anyone can read it without a key' : undefined,
};
