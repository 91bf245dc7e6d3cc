import type { AccessKey, AccessKeySpec } from '../../../schemas/items/access-key.ts';
import { defined } from '../../../schemas/json.ts';
import type { KeyStatus } from '../../../schemas/keys.ts';
import type { Accounting, Holding } from '../../accounting/holdings.ts';
import { leftoverKeys } from '../../keys/leftover.ts';

function holdingsOf({ status: { keyring, keys = [], issuing } = {} }: AccessKey): Holding[] {
  if (!keyring) return [];
  const made = keys.map(({ parent, brought, accessKeyId }) => ({ parent, brought: brought ? accessKeyId : undefined }));
  return [...made, ...(issuing ? [{ parent: issuing.parent }] : [])].map((rest) => defined({ keyring, ...rest }));
}

export const keyAccounting: Accounting<AccessKeySpec, KeyStatus> = {
  holdingsOf,

  looksAfter(item, { keyring, parent, brought }) {
    const holdings = holdingsOf(item);
    if (brought) return holdings.some((holding) => holding.brought === brought);
    // Keys that are no service accounts are looked for on its keyring, whatever it has now.
    return item.status?.keyring === keyring && (!parent || holdings.some((holding) => holding.parent === parent));
  },

  keyringsOf(item) {
    const name = item.status?.keyring;
    const parents = new Set([undefined, ...holdingsOf(item).map(({ parent }) => parent)]);
    return name === undefined ? [] : [...parents].map((parent) => ({ owner: { name }, parent }));
  },

  findLeftover: ({ keyring = '', parent, brought }, backend) =>
    leftoverKeys(backend.keyring({ name: keyring }, parent), brought),
};
