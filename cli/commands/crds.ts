import { allCrds } from '../../schemas/validation/crd.ts';
import { toYaml } from '../../text/yaml.ts';

export function run(): void {
  process.stdout.write(toYaml(...allCrds()));
}
