import { Failure } from '../../failures/failure.ts';
import { UNLISTED_KEYS, type SearchHints } from '../contract/keyring.ts';
import { LONGEST_LIST, type GarageAdmin } from './admin.ts';
import { serverSaid } from '../../failures/classify.ts';

/** Garage's search gives a key only if exactly one matches. Otherwise it says how many do, counting up to this. */
const MOST_COUNTED = 10;

async function search(admin: GarageAdmin, name: string): Promise<string[] | number> {
  try {
    const key = await admin.searchKey(name);
    return key?.name === name ? [key.accessKeyId] : [];
  } catch (error) {
    const count = serverSaid(error, /(\d+) matching keys/)?.[1];
    if (count === undefined) throw error;
    return count === '0' ? [] : Number(count);
  }
}

async function findByHints(
  admin: GarageAdmin,
  name: string,
  { accessKeys, bucketIds }: SearchHints,
): Promise<string[]> {
  const found: string[] = [];
  for (const id of accessKeys) if ((await admin.findKey(id))?.name === name) found.push(id);
  for (const id of bucketIds) {
    const grants = (await admin.findBucket({ id }))?.keys ?? [];
    found.push(...grants.filter((grant) => grant.name === name).map(({ accessKeyId }) => accessKeyId));
  }
  return found;
}

/** Every key of a name, however many keys the server has. Throws if some are known to be missing. */
export async function keysNamed(admin: GarageAdmin, name: string, hints: SearchHints): Promise<string[]> {
  const matches = await search(admin, name);
  if (typeof matches !== 'number') return matches;
  const listed = await admin.firstKeys();
  const ids = listed.filter((key) => key.name === name).map(({ id }) => id);
  if (listed.length < LONGEST_LIST) return ids;
  const found = [...new Set([...ids, ...(await findByHints(admin, name, hints))])];
  if (found.length >= matches && matches < MOST_COUNTED) return found;
  const message = `${matches} or more keys are named ${name}, and Garage lists only its first 10,000 keys, so some cannot be found: delete those that you can find`;
  throw new Failure('permanent', 'LimitExceeded', message, { code: UNLISTED_KEYS });
}
