import { randomBytes } from 'node:crypto';
import { transient } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BackendParts, ServerKind, ServerOptions } from '../contract/server-kind.ts';
import { unsignedClient } from '../s3/client.ts';
import { provenCors } from '../s3/settings/preflight.ts';
import { GarageAdmin, type NamedKey } from './admin.ts';
import { garageBuckets } from './buckets.ts';
import { GARAGE_ERRORS } from './errors.ts';
import { foreignKeysOn, garageKeyring } from './keyring.ts';
import { S3Access } from './s3-access.ts';
import { garageSettings } from './settings.ts';
import { bucketObjects } from '../s3/objects.ts';
import type { ExportedKey } from '../contract/objects.ts';
import { garageRecords } from './records.ts';
import { garageRules } from './rules.ts';
import { GARAGE_RELEASES, refuseGarage1, versionsOf, areAllFrom } from './versions.ts';
import { keyringIn } from '../contract/keyring.ts';
import { READ_ONLY } from '../contract/bulk.ts';
import { sharedFinds } from '../shared-finds.ts';
import { garageDirectory } from './directory.ts';
import { grouped } from '../../schemas/values/maps.ts';

/** How long a change may take to reach every node. */
const NODES_AGREE_MS = 1000;

function connect(s3: ApiClient, { endpoint, adminEndpoint = '' }: ServerOptions): BackendParts {
  const admin = new GarageAdmin(adminEndpoint, s3.connection);
  const access = new S3Access(admin);
  const buckets = garageBuckets(admin);
  const versions = versionsOf(admin);
  const { lifecycle, cors } = garageRules(s3, admin, access, versions);
  const unsigned = unsignedClient(endpoint, s3.connection, GARAGE_ERRORS);
  return {
    async check() {
      const health = await admin
        .get<{ status: string }>('GetClusterHealth', {}, { status: 'string' })
        .catch((error) => refuseGarage1(admin, error));
      if (health?.status === 'unavailable')
        throw transient('ServerUnavailable', 'Garage has no quorum: check its nodes, and that a layout is applied');
      await versions.fresh();
    },
    versions: () => versions.recent(),
    // A cluster has no id, and needs none: a bucket's id is random, so it says which cluster it is on.
    serverId: () => Promise.resolve('garage'),
    buckets,
    settings: { ...garageSettings(admin), lifecycle, cors: provenCors(cors, unsigned, NODES_AGREE_MS) },
    bucketSizes: (ids) => admin.bucketSizes(ids),
    keyring: (owner) => garageKeyring(admin, owner),
    async generatedKeys() {
      const ours = (await admin.firstKeys()).filter(({ name }) => keyringIn(name));
      return grouped(ours.map(({ id, name }) => [name, id]));
    },
    foreignKeys: () => foreignKeysOn(admin),
    directory: garageDirectory(admin),
    // Garage has no export. A bucket's reply lists all of its keys, so those keys share one read of the bucket.
    bulkReads: (wanted) => ({
      buckets: {
        ...buckets,
        findByName: sharedFinds((name) => buckets.findByName(name), wanted),
        findById: sharedFinds((id) => buckets.findById(id), wanted),
        ...READ_ONLY,
      },
    }),
    async exportKeys() {
      const keys = new Map<string, ExportedKey>();
      for (const { id } of await admin.list<NamedKey>('ListKeys')) {
        const key = await admin.findKey(id);
        if (key) keys.set(id, { secretKey: key.secretAccessKey, expires: Boolean(key.expiration) && !key.expired });
      }
      return keys;
    },
    objectCount: async (name) => ({ objects: (await admin.bucket(name)).objects }),
    async objectsOf(name, toWrite) {
      const bucket = await admin.bucket(name);
      const keys = await (toWrite ? access.forWriting(bucket) : access.forReading(bucket, 'read'));
      return keys && bucketObjects(s3, name, keys);
    },
    records: garageRecords(s3, admin, access, buckets),
  };
}

export const garage: ServerKind = {
  capabilities: {
    name: 'garage',
    title: 'Garage',
    releases: GARAGE_RELEASES,
    defaultRegion: 'garage',
    usesToken: true,
    hasRandomBucketIds: true,
    corsNeeds: ['one origin in each rule', 'lower-case headers'],
    keyForm: {
      takes: ({ accessKey, secretKey }, versions) =>
        areAllFrom(versions, '2.5.0')
          ? /^[-\w.]{8,}$/.test(accessKey) && /^[!-~]{16,}$/.test(secretKey)
          : /^GK[0-9a-f]{24}$/.test(accessKey) && /^[0-9a-f]{64}$/i.test(secretKey),
      generate: () => ({
        accessKey: `GK${randomBytes(12).toString('hex')}`,
        secretKey: randomBytes(32).toString('hex'),
      }),
    },
    writeDeletes: true,
    takesGrants: () => true,
    supports: [
      'short-lived keys',
      'quotas',
      'quotas on objects',
      'lifecycle rules',
      'abortIncompleteMultipartUpload',
      'CORS rules',
      'websites',
      'aliases',
    ],
    tierTypes: [],
    builtInPolicies: new Map(),
    takesObjectName: (key) => !key.startsWith('/'),
    hidesNestedObjects: false,
  },
  errors: GARAGE_ERRORS,
  connect,
};
