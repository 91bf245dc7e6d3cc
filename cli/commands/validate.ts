import { readManifests, stopOnErrors, warnOf } from '../../offline/manifests/manifests.ts';

export async function run({ namespace }: { namespace: string }, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, namespace);
  if (manifests.resources.length === 0) stopOnErrors(manifests.errors);
  // Loaded only now, so that a file that cannot be read is refused at once.
  const { Workspace } = await import('../../offline/workspace.ts');
  const { errors, warnings } = await Workspace.of(manifests, { partial: true });
  warnOf(warnings);
  stopOnErrors(errors);
  const count = manifests.resources.length;
  console.log(count === 1 ? '1 resource is valid' : `${count} resources are valid`);
}
