import { demand } from '../../../../backends/contract/capabilities.ts';
import type { Website } from '../../../../schemas/kinds/bucket/browser-access.ts';
import type { Sharing } from '../../../../schemas/kinds/object-store/sharing.ts';
import type { BucketSetting } from './setting.ts';

const mayServe = ({ allow = [], allowAnonymous = false }: Sharing): boolean =>
  allowAnonymous || allow.includes('website');

/** Anyone can read every object of a website, so it is guarded as anonymous access is. */
export const website: BucketSetting<Website> = {
  name: 'website',
  fields: ['website'],
  forTeams: {
    access: 'anonymous access to',
    refusal(spec, sharing) {
      const why = 'neither has website in sharing.allow nor sets sharing.allowAnonymous: remove it';
      return spec.website && !mayServe(sharing) ? { field: 'website', why } : undefined;
    },
    allowed: (site, sharing) => (mayServe(sharing) ? site : undefined),
  },
  fromSpec: (spec) => spec.website && { indexDocument: 'index.html', ...spec.website },
  toSpec: (site) => ({ website: site }),
  check: (_site, capabilities) => demand(capabilities, 'websites', ['spec', 'website']),
  isWatched: (permission, isReclaimed) => permission !== 'own' || isReclaimed,
  desiredValue({ declared, actual, managed, permission, isReclaimed }) {
    // An earlier Bucket of this name may have made it a website. This Bucket has not asked for that, so it is undone.
    const isUndone = managed.length > 0 || (isReclaimed && permission !== 'own');
    return { value: declared ?? (isUndone ? undefined : actual) };
  },
  fallback: ({ declared, actual, managed }) => (!declared && managed.length > 0 ? undefined : actual),
  protects: (_before, after) => after === undefined,
  risk: (before, after) =>
    after && !before ? 'the bucket becomes a website: anyone can read it without a key' : undefined,
};
