import type { Keys } from '../../../backends/contract/backend.ts';
import { permanent } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { KeyPairReference } from '../../../schemas/keys/key-pair.ts';
import type { Inputs } from '../../loop/inputs.ts';
import type { Context } from '../../loop/context.ts';
import type { BroughtKey } from '../../keys/desired.ts';

const SECRET_FIELD = ['spec', 'credsSecret'];

function whatIsWrong({ accessKey, secretKey }: Keys): string | undefined {
  // It travels in the Authorization header, between "=" and "/".
  if (!/^[!-~]{3,128}$/.test(accessKey) || /[,=/\\]|^\./.test(accessKey)) {
    return 'accesskey must be 3 to 128 ASCII characters, with no space, comma, "=" or slash, and no dot at the start';
  }
  if (accessKey.startsWith(RESERVED_NAME_PREFIX))
    return `access keys that start with "${RESERVED_NAME_PREFIX}" are reserved: choose another`;
  return Buffer.byteLength(secretKey) < 8 ? 'secretkey must have at least 8 characters' : undefined;
}

export async function keysIn(reference: KeyPairReference, inputs: Inputs): Promise<Keys> {
  const keys = inputs.keyPair(await inputs.read('Secret', reference.name, SECRET_FIELD), reference, SECRET_FIELD);
  const problem = whatIsWrong(keys);
  if (problem) throw permanent('InvalidSecret', `in Secret ${reference.name}, ${problem}`, SECRET_FIELD);
  return keys;
}

/** A key of someone's own choosing, to put on the server. */
export async function broughtKeys(reference: KeyPairReference, { inputs, backend }: Context): Promise<Keys> {
  const keys = await keysIn(reference, inputs);
  if (keys.accessKey !== (await backend.rootAccessKey())) return keys;
  throw permanent(
    'Protected',
    `Secret ${reference.name} holds the server's root access key: put a key of its own there`,
    SECRET_FIELD,
  );
}

/** A key that the spec names by its access key alone. */
export async function existingKey(
  accessKey: string | undefined,
  { backend }: Context,
): Promise<BroughtKey | undefined> {
  if (accessKey === undefined) return undefined;
  if (accessKey !== (await backend.rootAccessKey())) return { accessKey };
  throw permanent('Protected', "it is the server's root access key: name another", ['spec', 'accessKey']);
}
