import { DEFAULT_IMAGE, isOlder } from '../../../../schemas/tenant/rustfs-image.ts';
import { condition, type Condition } from '../../../../schemas/status.ts';
import type { Tenant } from '../../../../schemas/tenant/tenant.ts';
import { isJoining } from '../stages.ts';
import { containerOf, type Workload } from './workload.ts';

/** Only `spec.image` changes the version of running servers. Pods outlive their StatefulSet in a move. */
export function imageFor({ spec, status }: Tenant, workload: Workload): string {
  const templates = workload.sets.filter((set) => !isJoining(set)).map((set) => set.spec.template);
  const [running] = [...templates, ...workload.pods];
  return (
    spec.image ??
    (running && containerOf(running)?.image) ??
    status?.pools?.find(({ image }) => image)?.image ??
    DEFAULT_IMAGE
  );
}

export function imageCondition({ spec }: Tenant, image: string): Condition {
  if (spec.image !== undefined || !isOlder(image, DEFAULT_IMAGE)) return condition('ImageCurrent', true, 'Reconciled');
  const message = `the servers keep ${image}, and the default is now ${DEFAULT_IMAGE}: set spec.image to upgrade`;
  return condition('ImageCurrent', false, 'NewerImage', message);
}
