import type { AccessKey } from '../../../schemas/kinds/access-key/access-key.ts';
import { defined } from '../../../schemas/values/json.ts';
import type { Accounting, Holding, Terms } from '../../keys/accounting/holdings.ts';
import { leftoverKeys } from '../../keys/removal.ts';
import type { KeyGrant } from '../../../backends/contract/keyring.ts';
import { namespaceOf, objectKey } from '../../../schemas/resource.ts';
import { sharedAccess, sharedProtections } from './consent.ts';
import { keyringNameOf } from './keyring-names.ts';
import { keyringOn } from '../../keys/keyrings.ts';

function holdingsOf({ status: { keyring, keys = [], issuing } = {} }: AccessKey): Holding[] {
  if (!keyring) return [];
  const made = keys.map(({ parent, brought, accessKeyId }) => ({ parent, brought: brought ? accessKeyId : undefined }));
  return [...made, ...(issuing ? [{ parent: issuing.parent }] : [])].map((rest) => defined({ keyring, ...rest }));
}

async function isStillGiven({ bucket: name, access, keepVersions, lock }: KeyGrant, terms: Terms): Promise<boolean> {
  const [bucket, namespace] = [await terms.ownerOf(name), namespaceOf(terms.item)];
  if (!bucket || namespaceOf(bucket) === namespace) return bucket !== undefined;
  const given = sharedProtections(bucket, namespace, { keepVersions, lockObjects: lock !== undefined });
  const isProtected =
    access === 'Read' || (given.keepVersions === Boolean(keepVersions) && (!lock || given.lockObjects));
  const isShared = sharedAccess(bucket, namespace, access).includes(access);
  return isShared && isProtected === true && terms.permissionOf(namespaceOf(bucket)) !== 'none';
}

export const keyAccounting: Accounting<AccessKey> = {
  holdingsOf,

  looksAfter(item, { keyring, parent, brought }) {
    const holdings = holdingsOf(item);
    if (brought) return holdings.some((holding) => holding.brought === brought);
    // Keys that are no service accounts are looked for on its keyring, whatever it has now.
    return item.status?.keyring === keyring && (!parent || holdings.some((holding) => holding.parent === parent));
  },

  cameFrom: ({ status }, { keyring }) => status?.keyring === keyring,
  isHandedOver({ namespace, name, keyring }, clusters) {
    return !clusters.some((cluster) => keyring === keyringNameOf(objectKey(namespace, name), cluster));
  },

  keyringsOf(item) {
    const name = item.status?.keyring;
    const parents = new Set([undefined, ...holdingsOf(item).map(({ parent }) => parent)]);
    return name === undefined ? [] : [...parents].map((parent) => ({ owner: { name }, parent }));
  },

  findLeftover({ keyring = '', parent, brought }, backend, _clusterId, terms) {
    const ring = keyringOn(backend, { name: keyring }, parent);
    const permission = terms?.permissionOf(namespaceOf(terms.item)) ?? 'none';
    if (!terms || permission === 'none' || terms.item.spec.disabled) return leftoverKeys(ring, brought);
    return leftoverKeys(ring, brought, permission === 'own' ? 'all' : (grant) => isStillGiven(grant, terms));
  },
};
