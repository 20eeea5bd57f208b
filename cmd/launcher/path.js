// Prints a PATH whose `node` is new enough. `npm start` runs the hub with it, so that no old Node stays as its parent.
import { pathWithNode } from './node.js';

console.log(pathWithNode());
