document.body.append("stepscope");
