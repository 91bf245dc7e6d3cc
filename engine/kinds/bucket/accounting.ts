import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../../backends/contract/backend.ts';
import type { Bucket, BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import type { Accounting, Holding, Leftover } from '../../keys/accounting/holdings.ts';
import { CONNECTION } from '../../keys/actions.ts';
import { leftoverKeys } from '../../keys/removal.ts';
import { allowedValue, restrictionOf } from './permission.ts';
import { ownerMark } from './naming.ts';
import { accessTo, managedOf } from './observe-settings.ts';
import { givingAccess } from './removal.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting } from './settings/setting.ts';
import type { Sharing } from '../../../schemas/kinds/object-store/sharing.ts';
import type { Permission } from '../../tenancy/sharing.ts';
import { keyringOn } from '../../keys/keyrings.ts';
import { RemovalNotes } from '../../store/removal-notes.ts';
import { isInStoreNamespace } from '../../../schemas/kinds/definitions.ts';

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

function settingHoldings(item: Bucket): Holding[] {
  const { status = {} } = item;
  const applied = givingAccess(item).filter((setting) => managedOf(setting, status).length > 0);
  return status.bucketName === undefined ? [] : applied.map(({ name }) => ({ bucket: status.bucketName, part: name }));
}

/** Without a mark, the note is how the Bucket knows its bucket when it comes back. */
function noted({ keys, closings }: Leftover, bucket: string, backend: Backend): Leftover {
  const note = (): Promise<void> => new RemovalNotes(backend).write('Bucket', bucket);
  return { keys, closings: closings.map((closing) => ({ ...closing, run: () => note().then(() => closing.run()) })) };
}

export const bucketAccounting: Accounting<Bucket> = {
  holdingsOf(item) {
    const { status = {} } = item;
    const key = status.bucketName && hasConnection(status) ? [{ bucket: status.bucketName, part: CONNECTION }] : [];
    return [...key, ...(isInStoreNamespace(item) ? [] : settingHoldings(item))];
  },
  accessOf: (item) => (isInStoreNamespace(item) ? settingHoldings(item) : []),
  cameFrom: ({ status }, { bucket }) => status?.bucketName === bucket,
  looksAfter: ({ status = {} }, { bucket, part }) =>
    status.owned === true && status.bucketName === bucket && (part !== CONNECTION || hasConnection(status)),

  // The ring is named after the bucket, so without a connection Secret a key on it may be anyone's.
  keyringsOf: ({ status = {} }) =>
    status.bucketName && hasConnection(status)
      ? [{ owner: { bucket: status.bucketName, bucketId: status.bucketId } }]
      : [],

  async findLeftover({ namespace, name, bucket = '', part, storeUid }, backend, clusterId, terms) {
    const permission = terms?.permissionOf(namespace) ?? 'none';
    const found = await backend.buckets.findByName(bucket);
    const setting = SETTINGS.find((candidate) => candidate.name === part);
    // Another mark means that it was handed over, with all that it has.
    const isTheirs = found?.marks.some((mark) => mark !== ownerMark(namespace, name, clusterId ?? ''));
    if (isTheirs || (setting && !found)) return { keys: [], closings: [] };
    if (setting) {
      const leftover = await leftoverSetting(setting, bucket, backend, { permission, sharing: terms?.sharing });
      return storeUid !== undefined && clusterId === undefined ? noted(leftover, bucket, backend) : leftover;
    }
    const mayStay = permission !== 'none' && terms?.item.spec.connectionSecret !== undefined;
    return leftoverKeys(keyringOn(backend, { bucket, bucketId: found?.id }), undefined, mayStay ? 'all' : undefined);
  },
};
