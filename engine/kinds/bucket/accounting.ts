import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../../backends/backend.ts';
import type { BucketSpec, BucketStatus } from '../../../schemas/bucket.ts';
import type { Accounting, Leftover } from '../../accounting/holdings.ts';
import { CONNECTION } from '../../keys/actions.ts';
import { leftoverKeys } from '../../keys/leftover.ts';
import { allowedValue, restrictionOf } from './permission.ts';
import { ownerMark } from './naming.ts';
import { accessTo, managedOf } from './observe-settings.ts';
import { givingAccess } from './removal.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';
import type { Sharing } from '../../../schemas/sharing.ts';
import type { Permission } from '../../reconciler.ts';
import { keyringOn } from '../../keys/keyrings.ts';

async function leftoverSetting(
  setting: BucketSetting,
  bucket: string,
  backend: Backend,
  terms: { permission: Permission; sharing?: Sharing },
): Promise<Leftover> {
  const access = accessTo(setting, { backend });
  const actual = await access?.read(bucket);
  const allowed = allowedValue(setting, actual, terms, 'team');
  if (!access || equal(allowed, actual)) return { keys: [], closings: [] };
  const what = `${restrictionOf(setting)?.access} bucket ${bucket}`;
  return { keys: [], closings: [{ what, run: () => access.write(bucket, allowed, actual) }] };
}

const hasConnection = ({ managed = [] }: BucketStatus): boolean => managed.includes(CONNECTION);

export const bucketAccounting: Accounting<BucketSpec, BucketStatus> = {
  holdingsOf(item) {
    const { status = {} } = item;
    const { bucketName: bucket, managed = [] } = status;
    const settings = givingAccess(item).filter((setting) => managedOf(setting, status).length > 0);
    const parts = [...managed.filter((entry) => entry === CONNECTION), ...settings.map(({ name }) => name)];
    return bucket === undefined ? [] : parts.map((part) => ({ bucket, part }));
  },

  looksAfter: ({ status = {} }, { bucket, part }) =>
    status.owned === true && status.bucketName === bucket && (part !== CONNECTION || hasConnection(status)),

  // The ring is named after the bucket, so without a connection Secret a key on it may be anyone's.
  keyringsOf: ({ status = {} }) =>
    status.bucketName && hasConnection(status)
      ? [{ owner: { bucket: status.bucketName, bucketId: status.bucketId } }]
      : [],

  async findLeftover({ namespace, name, bucket = '', part }, backend, clusterId, terms) {
    const permission = terms?.permissionOf(namespace) ?? 'none';
    const found = await backend.buckets.findByName(bucket);
    const setting = SETTINGS.find((candidate) => candidate.name === part);
    // Another mark means that it was handed over, with all that it has.
    const isTheirs = found?.marks.some((mark) => mark !== ownerMark(namespace, name, clusterId ?? ''));
    if (isTheirs || (setting && !found)) return { keys: [], closings: [] };
    if (setting) return leftoverSetting(setting, bucket, backend, { permission, sharing: terms?.sharing });
    const mayStay = permission !== 'none' && terms?.item.spec.connectionSecret !== undefined;
    return leftoverKeys(keyringOn(backend, { bucket, bucketId: found?.id }), undefined, mayStay ? 'all' : undefined);
  },
};
