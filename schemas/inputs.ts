export type InputKind = 'Secret' | 'ConfigMap';

/** A Secret or ConfigMap that a spec reads, in the spec's own namespace. */
export interface InputName {
  kind: InputKind;
  name: string;
}

export function inputKey({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

export function named(kind: InputKind, ...names: (string | undefined)[]): InputName[] {
  const inputs: InputName[] = [];
  for (const name of names) if (name !== undefined) inputs.push({ kind, name });
  return inputs;
}
