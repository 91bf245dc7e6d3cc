import type { ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import type { Backend, Keys } from '../../backends/contract/backend.ts';
import { connect, SERVER_KINDS } from '../../backends/connect.ts';
import type { Connection } from '../../backends/http/api-client.ts';
import { httpTransport, onlyReading } from '../../backends/http/transport.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure, permanent } from '../../failures/failure.ts';
import type { Inputs } from '../loop/inputs.ts';

const ROOT_FIELD = ['spec', 'credsSecret'];
const CA_FIELD = ['spec', 'caSecret'];
/** A burst of calls shares one read of the root key, which then leaves memory. */
const ROOT_KEY_REUSE_MS = 5000;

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
  throw asFailure(error).with({ ofStore: 'inputs' });
}

export const readRootKeys: typeof rootKeysIn = (spec, inputs) => rootKeysIn(spec, inputs).catch(blameStore);
export const readCa: typeof caIn = (spec, inputs) => caIn(spec, inputs).catch(blameStore);

export interface StoreAccess extends Pick<Connection, 'onCall'> {
  inputs(): Inputs;
  timeoutMs: number;
  ca: string | undefined;
  /** The name on its certificate, where that is not the endpoint's. */
  serverName?: string;
  /** Nothing but GET and HEAD is sent. */
  readOnly?: boolean;
}

export function connectStore(spec: ObjectStoreSpec, access: StoreAccess): Backend {
  const { timeoutMs, ca, serverName, onCall } = access;
  const rootKeys = new SharedRead(() => readRootKeys(spec, access.inputs()), ROOT_KEY_REUSE_MS);
  const transport = httpTransport(timeoutMs, ca, serverName);
  const backend = connect(spec, {
    transport: access.readOnly ? onlyReading(transport) : transport,
    rootKeys: () => rootKeys.recent(),
    onCall,
  });
  return { ...backend, ca, publicEndpoint: spec.publicEndpoint && new URL(spec.publicEndpoint).origin };
}
