import type { KeyGrant, Keyring } from '../../backends/contract/keyring.ts';
import type { Leftover } from './accounting/holdings.ts';

type MayStay = (grant: KeyGrant) => Promise<boolean> | boolean;

/** Keys are switched off by taking their grants, which their resource gives back without knowing of it. */
export async function leftoverKeys(ring: Keyring, brought?: string, mayStay?: MayStay | 'all'): Promise<Leftover> {
  const keys = brought === undefined ? await ring.list(true) : [];
  const closings: Leftover['closings'] = [];
  if (mayStay === 'all') return { keys, closings };
  for (const accessKey of brought === undefined ? keys : [brought]) {
    const found = await ring.read(accessKey, undefined, brought !== undefined);
    if (!found) continue;
    const kept: KeyGrant[] = [];
    for (const grant of found.grants ?? []) if (await mayStay?.(grant)) kept.push(grant);
    const hasMore = found.grants?.length !== kept.length || (found.hasOtherRights && (found.isOnRing || found.policy));
    if (hasMore) closings.push({ what: `key ${accessKey}`, run: () => ring.grant(accessKey, kept) });
  }
  return { keys, closings };
}
