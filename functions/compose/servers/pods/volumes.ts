import { parseBytes } from '../../../../schemas/values/quantity.ts';
import type { Verdict } from '../../../../schemas/status.ts';
import {
  claimSizes,
  isSmallerThan,
  REFUSAL_ANNOTATION,
  requestOf,
  SIZES_ANNOTATION,
  sizesOn,
} from '../../../../schemas/tenant/volume-growth.ts';
import { annotated } from '../../children.ts';
import type { Claim, ClaimTemplate, StatefulSet, Workload } from './workload.ts';
import { INSTANCE_LABEL } from '../../../../schemas/pruning.ts';
import { failed, pending } from '../../verdicts.ts';

const RESIZE_CONDITIONS = ['ControllerResizeError', 'NodeResizeError', 'FileSystemResizePending'];

const bytesOf = ({ spec }: ClaimTemplate | Claim): number => parseBytes(requestOf(spec));

function templateIn(set: StatefulSet | undefined, name: string): ClaimTemplate | undefined {
  return set?.spec.volumeClaimTemplates?.find(({ metadata }) => metadata.name === name);
}

/** Kubernetes cannot change a claim template, so an existing one keeps its size and any instance label. */
function asMade(template: ClaimTemplate, made: ClaimTemplate = template): ClaimTemplate {
  const instance = made.metadata.labels?.[INSTANCE_LABEL];
  const labels = { ...(instance !== undefined && { [INSTANCE_LABEL]: instance }), ...template.metadata.labels };
  const resources = (bytesOf(made) === bytesOf(template) ? template : made).spec.resources;
  return { metadata: { ...template.metadata, labels }, spec: { ...template.spec, resources } };
}

/** `wanted`, with its sizes in an annotation, and its claim templates as `existing` was made with them. */
export function withSizes(wanted: StatefulSet, existing: StatefulSet | undefined): StatefulSet {
  const templates = wanted.spec.volumeClaimTemplates ?? [];
  const volumeClaimTemplates = templates.map((template) =>
    asMade(template, templateIn(existing, template.metadata.name)),
  );
  const sizes = Object.fromEntries(templates.map(({ metadata, spec }) => [metadata.name, requestOf(spec)]));
  return annotated(
    { ...wanted, spec: { ...wanted.spec, volumeClaimTemplates } },
    { [SIZES_ANNOTATION]: JSON.stringify(sizes) },
  );
}

/** The size that `template` would shrink from, if it would. A larger size that no claim has reached yet does not count. */
export function sizeAbove(template: ClaimTemplate, set: StatefulSet, workload: Workload): string | undefined {
  const { name } = template.metadata;
  const made = templateIn(set, name);
  if (made && bytesOf(template) < bytesOf(made)) return requestOf(made.spec);
  const before = sizesOn(set)[name];
  if (before === undefined || bytesOf(template) >= parseBytes(before)) return undefined;
  const hasGrown = (claim: Claim): boolean => bytesOf(claim) >= parseBytes(before) && !isSmallerThan(claim, before);
  const claims = workload.claims.filter(({ metadata }) => metadata.name.startsWith(`${name}-${set.metadata.name}-`));
  return claims.some(hasGrown) ? before : undefined;
}

/** How far the claims of `set` are from their sizes, if they are. */
export function growthState(set: StatefulSet, workload: Workload): Verdict | undefined {
  const sizes = claimSizes(set);
  const sizeOf = (claim: Claim): string => sizes.get(claim.metadata.name) ?? '0';
  const small = workload.claims.filter((claim) => isSmallerThan(claim, sizeOf(claim)));
  if (small.length === 0) return undefined;
  for (const claim of small) {
    const refusal = claim.metadata.annotations?.[REFUSAL_ANNOTATION];
    if (!refusal?.startsWith(`${sizeOf(claim)}:`)) continue;
    const fix = 'allow expansion in its StorageClass, or restore the size';
    return failed('VolumeNotGrown', `${fix}. Claim ${claim.metadata.name} cannot grow to ${refusal}`);
  }
  const notes = small.flatMap(({ metadata, status }) =>
    (status?.conditions ?? [])
      .filter(({ type }) => RESIZE_CONDITIONS.includes(type))
      .map(({ type, message }) => `; claim ${metadata.name}: ${type}${message ? `: ${message}` : ''}`),
  );
  return pending(
    'VolumesGrowing',
    `${sizes.size - small.length} of ${sizes.size} volumes have their new size${notes[0] ?? ''}`,
  );
}
