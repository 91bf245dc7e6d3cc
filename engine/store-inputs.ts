import type { ObjectStoreSpec } from '../schemas/object-store.ts';
import type { Keys } from '../backends/backend.ts';
import { SERVER_KINDS } from '../backends/connect.ts';
import { asFailure, permanent } from '../failures/failure.ts';
import type { Inputs } from './inputs.ts';

const ROOT_FIELD = ['spec', 'credsSecret'];
const CA_FIELD = ['spec', 'caSecret'];

async function rootKeysIn({ backend, credsSecret }: ObjectStoreSpec, inputs: Inputs): Promise<Keys> {
  const secret = await inputs.read('Secret', credsSecret.name, ROOT_FIELD);
  const { usesToken } = SERVER_KINDS[backend].capabilities;
  const keys = usesToken
    ? { accessKey: '', secretKey: inputs.secret(secret, credsSecret.secretKeyKey ?? 'token', ROOT_FIELD) }
    : inputs.keyPair(secret, credsSecret, ROOT_FIELD);
  if (/^[!-~]+$/.test(usesToken ? keys.secretKey : keys.accessKey)) return keys;
  throw permanent(
    'InvalidSecret',
    `in Secret ${credsSecret.name}, ${usesToken ? 'token' : 'accesskey'} must be ASCII with no spaces`,
    ROOT_FIELD,
  );
}

async function caIn({ caSecret }: ObjectStoreSpec, inputs: Inputs): Promise<string | undefined> {
  if (!caSecret) return undefined;
  const { name, key = 'ca.crt' } = caSecret;
  const ca = inputs.value(await inputs.read('Secret', name, CA_FIELD), key, CA_FIELD);
  if (ca.includes('-----BEGIN CERTIFICATE-----')) return ca;
  throw permanent('InvalidSecret', `${key} in Secret ${name} is not a PEM certificate: put one there`, CA_FIELD);
}

function blameStore(error: unknown): never {
  throw asFailure(error).with({ ofStore: true });
}

export const readRootKeys: typeof rootKeysIn = (spec, inputs) => rootKeysIn(spec, inputs).catch(blameStore);
export const readCa: typeof caIn = (spec, inputs) => caIn(spec, inputs).catch(blameStore);
