import pMap from 'p-map';
import { asFailure } from '../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { DescribedKey, DirectoryApi, ListedKey, Outsider } from '../contract/directory.ts';
import { maybe } from '../http/shape.ts';
import type { GarageAdmin, GarageKey, NamedKey } from './admin.ts';
import { asList } from '../../schemas/values/json.ts';

const PARALLEL_READS = 8;
/** Each of these scopes leads to a bucket's objects: by a key's secret, a new right, a website, or a wider token. */
const POWERFUL_SCOPE =
  /^(\*|GetKeyInfo|AllowBucketKey|UpdateBucket|(Add|Remove)BucketAlias|(Create|Update)AdminToken|PurgeBlocks)$/;

interface AdminToken {
  /** Null for the tokens in the configuration file. */
  id: string | null;
  name: string;
  expired: boolean;
  scope: string[];
}

const listedKey = ({ id, name }: NamedKey): ListedKey => ({
  accessKey: id,
  label: name || id,
  keyring: name.startsWith(RESERVED_NAME_PREFIX) ? name : undefined,
});

function described({ accessKeyId: id, name, created, expired, permissions, buckets }: GarageKey): DescribedKey {
  return {
    ...listedKey({ id, name }),
    enabled: !expired,
    createdAt: created ?? undefined,
    mayCreateBuckets: permissions.createBucket,
    rights: buckets.map((bucket) => ({ bucketId: bucket.id, ...bucket.permissions })),
  };
}

async function otherTokens(admin: GarageAdmin): Promise<Outsider[]> {
  const shape = { id: maybe('string'), name: 'string', scope: ['string'] as ['string'] };
  const [tokens = [], ownId] = [await admin.get<AdminToken[]>('ListAdminTokens', {}, [shape]), await admin.tokenId()];
  return tokens
    .filter(({ id, expired, scope }) => id && id !== ownId && !expired && scope.some((one) => POWERFUL_SCOPE.test(one)))
    .map(({ id, name }) => ({ type: 'admin token', name: name || `${id}` }));
}

export function garageDirectory(admin: GarageAdmin): DirectoryApi {
  return {
    listKeys: async () => (await admin.list<NamedKey>('ListKeys')).map(listedKey),
    async read() {
      const describe = async ({ id }: NamedKey): Promise<DescribedKey[]> =>
        asList(await admin.describeKey(id)).map(described);
      const listed = await admin.list<NamedKey>('ListKeys');
      const keys = (await pMap(listed, describe, { concurrency: PARALLEL_READS })).flat();
      const unread: string[] = [];
      const outsiders = await otherTokens(admin).catch((error: unknown) => {
        if (asFailure(error).severity !== 'permanent') throw error;
        unread.push(`other admin tokens, which take the scope ListAdminTokens: ${asFailure(error).message}`);
        return [];
      });
      return { keys, outsiders, attachedAt: new Map(), unseen: [], unread };
    },
  };
}
