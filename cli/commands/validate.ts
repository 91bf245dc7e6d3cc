import { readManifests, stopOnErrors, warnOf } from '../../offline/manifests/manifests.ts';

export async function run({ namespace }: { namespace: string }, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, namespace, 'resources or claims');
  if (manifests.resources.length === 0) stopOnErrors(manifests.errors);
  // Loaded only now, so that a file that cannot be read is refused at once.
  const { checkFiles } = await import('../../offline/check-files.ts');
  const { errors, warnings, count } = await checkFiles(manifests);
  warnOf(warnings);
  stopOnErrors(errors);
  console.log(count === 1 ? '1 resource is valid' : `${count} resources are valid`);
}
