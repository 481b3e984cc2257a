// build.js puts the library here.
export class Tokenizer {
  constructor(tokenizer: unknown, config: unknown);
  encode(text: string): { ids: number[] };
}
