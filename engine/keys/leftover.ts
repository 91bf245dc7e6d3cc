import type { Keyring } from '../../backends/keyring.ts';
import type { Leftover } from '../accounting/holdings.ts';

/** Keys are switched off by taking their grants, which their resource gives back without knowing of it. */
export async function leftoverKeys(ring: Keyring, brought?: string): Promise<Leftover> {
  const keys = brought === undefined ? await ring.list(true) : [];
  const closings: Leftover['closings'] = [];
  for (const accessKey of brought === undefined ? keys : [brought]) {
    const found = await ring.read(accessKey);
    const hasRights =
      found && (found.grants?.length !== 0 || (found.hasOtherRights && (found.isOnRing || found.policy)));
    if (hasRights) closings.push({ what: `key ${accessKey}`, run: () => ring.grant(accessKey, []) });
  }
  return { keys, closings };
}
