// Backups of a server, of etcd and of a namespace, and the ways that they come back.
import { cpSync, rmSync } from 'node:fs';
import { tempDir } from './processes.ts';

/** Copies the folders of stopped programs. Resolves to a function that puts them back. */
export async function backUp(programs, folders) {
  const whileStopped = async (work) => {
    for (const program of programs.toReversed()) await program.stop(program.stopsBy);
    work();
    for (const program of programs) await program.start();
  };
  const copies = folders.map((folder) => [folder, tempDir()]);
  await whileStopped(() => copies.forEach(([folder, copy]) => cpSync(folder, copy, { recursive: true })));
  return () =>
    whileStopped(() => {
      for (const [folder, copy] of copies) {
        rmSync(folder, { recursive: true });
        cpSync(copy, folder, { recursive: true });
      }
    });
}

export const backUpServer = (server) => backUp([Object.assign(server, { stopsBy: 'SIGTERM' })], server.folders);

export const backUpEtcd = ({ etcd, apiserver }) =>
  backUp([Object.assign(etcd, { stopsBy: 'SIGTERM' }), apiserver], [etcd.args[etcd.args.indexOf('--data-dir') + 1]]);

/** As Velero restores an object: with no status, and nothing that tied it to the earlier cluster. */
export function asRestored({ status: _status, metadata: { name, namespace, annotations }, ...rest }) {
  return { ...rest, metadata: { name, namespace, annotations } };
}

/** The resource goes, and no clean-up runs. */
export async function forceDelete(kube, object) {
  await kube.delete(object);
  if (await kube.get(object)) await kube.patch(object, { metadata: { finalizers: null } });
  await kube.gone(object);
}
