// The script of the task's kind of label: `setUp`, and `spell` if labels are not shown as stored.

export const { setUp, spell = (label) => label } = await import(document.getElementById("kind-script").href);
