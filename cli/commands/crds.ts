import { allCrds } from '../../schemas/crd.ts';
import { toYaml } from '../output/yaml.ts';

export function run(): void {
  process.stdout.write(toYaml(...allCrds()));
}
