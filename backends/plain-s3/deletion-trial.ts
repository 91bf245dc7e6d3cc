// Finds out, with a bucket of its own, whether the server deletes a bucket that holds an object.
import { comesToHold } from '../../concurrency/comes-to-hold.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { s3Settings } from '../s3/settings/settings.ts';
import { SETTING_SHOWS_MS } from './late.ts';
import { withScratch, type BareServer } from './scratch.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** The trial is repeated after this long, since the server may have been given another setting. */
const REUSE_MS = 300_000;

/** SeaweedFS can be set to look for objects first, and even then overlooks those that have versions. */
export type DeletionTrials = Record<'plain' | 'withVersions', SharedRead<boolean>>;

async function deletesObjects({ client, account }: BareServer, name: string, withVersions: boolean): Promise<boolean> {
  await account.create({ name });
  if (withVersions) {
    const { versioning } = s3Settings(client);
    await versioning.write(name, {});
    await comesToHold(async () => (await versioning.read(name)) !== undefined, SETTING_SHOWS_MS);
  }
  await client.send({ operation: 'try an upload', method: 'PUT', path: [name, 'object'], body: 'trial' });
  const deleting = client.send({ operation: 'try to delete a bucket', method: 'DELETE', path: [name] });
  return (await deleting.catch(unlessReason('InUse'))) !== undefined;
}

export function deletionTrials(server: BareServer): DeletionTrials {
  const trial = (withVersions: boolean): SharedRead<boolean> =>
    new SharedRead(() => withScratch(server, ({ own }) => deletesObjects(server, own, withVersions)), REUSE_MS);
  return { plain: trial(false), withVersions: trial(true) };
}
