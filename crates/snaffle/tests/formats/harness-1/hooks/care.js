export const skills = () => "Be careful.";
