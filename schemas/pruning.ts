import type { Metadata } from './resource.ts';

/** Argo CD can take any object that has this label and no owner for a leftover of the application that the label names. */
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

const TRACKING_LABELS = [INSTANCE_LABEL, 'argocd.argoproj.io/instance', 'kustomize.toolkit.fluxcd.io/name'];
const TRACKING_ANNOTATION = 'argocd.argoproj.io/tracking-id';

/** Argo CD's options are lists, to which a user may have added. */
const ARGO_OPTIONS = {
  'argocd.argoproj.io/sync-options': ['Prune=false', 'Delete=false'],
  'argocd.argoproj.io/compare-options': ['IgnoreExtraneous'],
};
const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';

/** Whether Flux or Argo CD may count the object as its own. */
export function isTracked({ labels = {}, annotations = {} }: Partial<Metadata>): boolean {
  return TRACKING_LABELS.some((label) => label in labels) || TRACKING_ANNOTATION in annotations;
}

/** The annotations that an object still needs for neither tool to delete it. What a user has chosen stands. */
export function againstPruning({ annotations = {} }: Partial<Metadata>): Record<string, string> {
  const missing: Record<string, string> = FLUX_PRUNE in annotations ? {} : { [FLUX_PRUNE]: 'disabled' };
  const nameOf = (option: string): string | undefined => option.trim().split('=')[0];
  for (const [annotation, wanted] of Object.entries(ARGO_OPTIONS)) {
    const present = (annotations[annotation] ?? '').split(',').filter(Boolean);
    const added = wanted.filter((option) => !present.map(nameOf).includes(nameOf(option)));
    if (added.length > 0) missing[annotation] = [...present, ...added].join(',');
  }
  return missing;
}
