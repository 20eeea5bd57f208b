// The plan of a turn. The agent states it once; a step that names a tool is ticked off when that call has succeeded.
import { oneLine } from '../runtime/text.ts';

export interface PlanStep {
  text: string;
  /** The hub's tool that does this step. */
  tool?: string;
  done?: boolean;
}

export class Checklist {
  readonly #show: (text: string) => void;
  #steps: PlanStep[] = [];
  #shown = '';

  constructor(show: (text: string) => void) {
    this.#show = show;
  }

  /** Replaces the plan. A step that was done stays done. */
  state(steps: PlanStep[]): void {
    const before = this.#steps;
    this.#steps = steps.map((step) => {
      const index = before.findIndex(({ text }) => text === step.text);
      const [same] = index < 0 ? [] : before.splice(index, 1);
      return { ...step, done: step.done || same?.done };
    });
    this.#update();
  }

  succeeded(tool: string): void {
    const index = this.#steps.findIndex((step) => !step.done && step.tool === tool);
    const step = this.#steps[index];
    if (!step) return;
    step.done = true;
    this.#passed(index);
  }

  /** A step whose tool never succeeded stays open. */
  answered(): void {
    this.#passed(this.#steps.length);
  }

  /** No record tells when a step without a tool ends, except that the work has gone past it. */
  #passed(count: number): void {
    for (const step of this.#steps.slice(0, count)) step.done ||= step.tool === undefined;
    this.#update();
  }

  #update(): void {
    const text = this.#steps.map((step) => `${step.done ? '☑' : '☐'} ${oneLine(step.text, 120)}`).join('\n');
    if (text === this.#shown || (this.#steps.length < 2 && !this.#shown)) return;
    this.#shown = text;
    this.#show(text);
  }
}
